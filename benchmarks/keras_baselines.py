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


def training(lengths, batch="8"):
    """Real frames a second, on batches of sequences that are padded to the longest."""
    lengths, model = json.loads(lengths), pose_lstm()
    model.compile(
        keras.optimizers.Adam(1e-3), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    videos = [(np.random.rand(n, 137).astype("f"), np.random.randint(2, size=n)) for n in lengths]
    signature = tf.TensorSpec((None, 137)), tf.TensorSpec((None,), tf.int64)
    sequences = tf.data.Dataset.from_generator(lambda: videos, output_signature=signature)
    batches = sequences.padded_batch(int(batch)).cache().prefetch(tf.data.AUTOTUNE)
    model.fit(batches.map(lambda x, y: (x[:, :50], y[:, :50])), verbose=0)
    began = time.perf_counter()
    model.fit(batches, verbose=0)
    return sum(lengths) / (time.perf_counter() - began)


def vgg(path, count):
    """Frames a second, decoding included, in one batch. The median of three after a first."""
    whole = keras.applications.VGG16(weights=None)
    model, speeds = keras.Model(whole.input, whole.get_layer("fc1").output), []
    for _ in range(4):
        began = time.perf_counter()
        with av.open(path) as container:
            frames = islice(container.decode(video=0), int(count))
            pictures = np.stack(
                [f.to_ndarray(format="rgb24", width=224, height=224) for f in frames]
            )
        model.predict_on_batch(keras.applications.vgg16.preprocess_input(pictures.astype("f")))
        speeds.append(len(pictures) / (time.perf_counter() - began))
    return float(np.median(speeds[1:]))


def step():
    """Milliseconds for one frame of a stateful LSTM, compiled with or without XLA: the quicker."""
    frame, times = np.zeros((1, 1, 48), "f"), []
    for with_xla in (False, True):
        compiled = tf.function(pose_lstm(stateful=True), jit_compile=with_xla)
        compiled(frame)
        began = time.perf_counter()
        for _ in range(1000):
            compiled(frame).numpy()
        times.append(time.perf_counter() - began)
    return min(times)


def published(model_file, features_file):
    """The probabilities of signing. Keras 3 cannot read the old file's layout, only its weights."""
    lstm = keras.layers.LSTM(64, return_sequences=True)
    model = keras.Sequential([keras.Input((None, 25)), lstm, keras.layers.Dense(2)])
    model.load_weights(model_file)
    logits = (model.predict(rows[None], verbose=0)[0] for rows in np.load(features_file).values())
    return [tf.nn.softmax(own)[:, 1].numpy().tolist() for own in logits]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
