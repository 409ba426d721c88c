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

tar --create --xz --file "$archive" --owner 0 --group 0 --numeric-owner --exclude .memo --exclude '.lock*' \
  data runs report.json whole killed own ./*.txt
