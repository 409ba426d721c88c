"""The two detectors in Keras, from their published recipes. Runs in `.venv-keras`.

Weights and inputs are random where only the speed counts.
"""

import json
import sys
import time
from itertools import islice

import av
import keras
import numpy as np
import tensorflow as tf


def pose_lstm(stateful=False):
    shape = {"batch_shape": (1, 1, 48)} if stateful else {"shape": (None, 137)}
    return keras.Sequential(
        [
            keras.Input(**shape),
            keras.layers.Dropout(0.5),
            keras.layers.LSTM(64, return_sequences=True, stateful=stateful),
            keras.layers.Dense(2, activation="softmax"),
        ]
    )


def training(lengths):
    """Real frames a second, on 8 whole videos a batch that are padded to the longest."""
    lengths, model = json.loads(lengths), pose_lstm()
    model.compile(
        keras.optimizers.Adam(1e-3), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    videos = [(np.random.rand(n, 137).astype("f"), np.random.randint(2, size=n)) for n in lengths]
    signature = tf.TensorSpec((None, 137)), tf.TensorSpec((None,), tf.int64)
    batches = tf.data.Dataset.from_generator(
        lambda: videos, output_signature=signature
    ).padded_batch(8)
    model.fit(batches.map(lambda x, y: (x[:, :50], y[:, :50])), verbose=0)
    began = time.perf_counter()
    model.fit(batches, verbose=0)
    return sum(lengths) / (time.perf_counter() - began)


def vgg(path, count):
    """Frames a second, decoding included, one `predict` a frame."""
    whole = keras.applications.VGG16(weights=None)
    model = keras.Model(whole.input, whole.get_layer("fc1").output)
    model.predict(np.zeros((1, 224, 224, 3)), verbose=0)
    began = time.perf_counter()
    with av.open(path) as container:
        for frame in islice(container.decode(video=0), int(count)):
            picture = frame.to_ndarray(format="rgb24", width=224, height=224).astype("f")
            model.predict(keras.applications.vgg16.preprocess_input(picture[None]), verbose=0)
    return int(count) / (time.perf_counter() - began)


def step():
    """Milliseconds for one frame of a stateful LSTM, called directly."""
    model, frame = pose_lstm(stateful=True), np.zeros((1, 1, 48), "f")
    model(frame)
    began = time.perf_counter()
    for _ in range(200):
        model(frame).numpy()
    return (time.perf_counter() - began) * 5


def published(model_file, features_file):
    """The probabilities of signing. Keras 3 cannot read the old file's layout, only its weights."""
    lstm = keras.layers.LSTM(64, return_sequences=True)
    model = keras.Sequential([keras.Input((None, 25)), lstm, keras.layers.Dense(2)])
    model.load_weights(model_file)
    logits = (model.predict(rows[None], verbose=0)[0] for rows in np.load(features_file).values())
    return [tf.nn.softmax(own)[:, 1].numpy().tolist() for own in logits]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
