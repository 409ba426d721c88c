_target_: signdet.features.backbone.Backbone
backbone: vgg16.tv_in1k  # any timm model
weights: null  # a folder or file; null fetches them from huggingface.co
fps: 25
size: 224
batch_size: 16
device: auto
precision: float32  # int8 is faster on a CPU, and so is bfloat16 on some
