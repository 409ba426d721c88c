_target_: signdet.features.backbone.Backbone
backbone: vgg16.tv_in1k  # any timm model
weights: null  # a folder or file; null fetches them from huggingface.co
fps: 25
size: 224
batch_size: 16
device: auto
precision: auto  # float32, bfloat16, or int8 for speed; auto is bfloat16 on a CPU that has it
