#!/usr/bin/env bash
# Packs what the `signdet` on PATH stores: a synthetic corpus and a run of each kind.
# Before a format changes, run it with the last release: tests/stored/make.sh format-N.tar.xz
set -euo pipefail
archive=$(realpath "$1")
mkdir /tmp/stored && cd /tmp/stored
trap 'rm -r /tmp/stored' EXIT

small=(dataset.regulars=3 dataset.takes=2 dataset.visitors=4 dataset.seconds=4 dataset.fps=10
  'features.points=[body/left_wrist,body/right_wrist]' model.hidden_size=4 datamodule.min_steps=4
  trainer.max_epochs=2 optimizer.lr=0.03)
echo "${small[@]}" >settings.txt
signdet train "${small[@]}" split=overlap_subset
signdet train "${small[@]}" model=vgg_rnn features=flow model.dense_size=4 datamodule.segment_frames=4
signdet evaluate runs/demo-pose_lstm-* output_dir=runs/evaluated
signdet export runs/demo-pose_lstm-* --out scores.csv
run=$(echo runs/demo-pose_lstm-*)
signdet score scores.csv --labels "$run/recordings.jsonl" --table "$run/split.csv" --synthetic --out runs/scored
signdet report runs --out report.html
tar --create --xz --file "$archive" --owner 0 --group 0 --numeric-owner --exclude .memo --exclude '.lock*' \
  data runs report.json settings.txt
