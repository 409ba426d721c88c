#!/usr/bin/env bash
# Packs what the `signdet` on PATH stores: synthetic corpora and a run of each kind.
# Before a format changes, run it with the last release: tests/stored/make.sh release-X.Y.Z.tar.xz
set -euo pipefail
archive=$(realpath "$1") here=$(realpath "$(dirname "$0")")
mkdir /tmp/stored && cd /tmp/stored
trap 'rm -r /tmp/stored' EXIT

wrists='features.points=[body/left_wrist,body/right_wrist]'
small=(dataset.regulars=3 dataset.takes=2 dataset.visitors=4 dataset.seconds=4 dataset.fps=10
  "$wrists" model.hidden_size=4 datamodule.min_steps=4 trainer.max_epochs=2 optimizer.lr=0.03)
echo "${small[@]}" >settings.txt
signdet train "${small[@]}" split=overlap_subset
signdet train "${small[@]}" model=vgg_rnn features=flow model.dense_size=4 datamodule.segment_frames=4
signdet evaluate runs/demo-pose_lstm-* output_dir=runs/evaluated
signdet export runs/demo-pose_lstm-* --out scores.csv
run=$(echo runs/demo-pose_lstm-*)
signdet score scores.csv --labels "$run/recordings.jsonl" --table "$run/split.csv" --synthetic --out runs/scored
signdet report runs --out report.html

# A run that is killed with epochs still to train, and the same run left alone.
longer=("${small[@]}" trainer.max_epochs=4 datamodule.min_steps=60)
echo "${longer[@]}" >longer.txt
signdet train "${longer[@]}" output_dir=whole
signdet train "${longer[@]}" output_dir=killed &
until compgen -G 'killed/*/checkpoints/last.ckpt' >/dev/null; do sleep 0.01; done
kill -KILL $! && wait $! || true

# A user's corpus in MediaPipe's layout, whose features differ between releases.
python "$here/holistic_corpus.py" own/corpus
own=(dataset=custom "$wrists" model.hidden_size=4 datamodule.min_steps=4 trainer.max_epochs=2 optimizer.lr=0.03)
echo "${own[@]}" >own/settings.txt
signdet train "${own[@]}" dataset.root=own/corpus data_dir=own/data output_dir=own/runs
signdet predict own/runs/custom-* own/corpus/0.pose --out own/0.json

# A run of each further kind, with what it predicts. more/NAME.txt has its settings.
mkdir more && cd more
PYTHONPATH=$here/../.. python "$here/more_inputs.py"
train_and_predict() {
  local name=$1 input=$2
  shift 2
  echo "$@" datamodule.min_steps=4 trainer.max_epochs=2 "output_dir=$name" >"$name.txt"
  signdet train $(cat "$name.txt")
  signdet predict "$name"/*/ $input --out "$name.json"
}
demo=(dataset.regulars=3 dataset.takes=2 dataset.visitors=4 dataset.seconds=2)
arms='features.points=[body/left_shoulder,body/right_shoulder,body/left_wrist,body/right_wrist]'
signdet download detector published --file model.h5
signdet predict published away.pose --out published.json
train_and_predict tcn away.pose "${demo[@]}" "$arms" model=pose_tcn model.channels=4
train_and_predict tcn_on_flow away.pose "${demo[@]}" "$wrists" model=pose_tcn model.channels=4 features=flow dataset.fps=50
train_and_predict tuned away.pose dataset=custom dataset.root=../own/corpus "$wrists" model.hidden_size=4 \
  "init_from=$(echo ../own/runs/custom-*)"
train_and_predict on_arrays 'arrays/0.npy --fps 10' dataset=custom dataset.root=arrays features=precomputed model.hidden_size=4
train_and_predict on_pictures videos/0.mp4 dataset=custom dataset.root=videos model=vgg_rnn model.hidden_size=2 model.dense_size=2 \
  features.backbone=resnet18.a1_in1k features.size=32 features.fps=4 features.precision=bfloat16 datamodule.segment_frames=4
rm model.h5
cd ..

tar --create --xz --file "$archive" --owner 0 --group 0 --numeric-owner --exclude .cache --exclude '.lock*' \
  data runs report.json whole killed own more ./*.txt
