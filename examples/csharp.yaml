# Inference and on-device training from C#, through upstream's managed binding. Each C# row is set against
# the C row of the same library, which shows what the binding costs. No published wheel has a training
# library, so this compiles one, as debian-source.yaml does and with the same cache.
#
#   nox -s matrix -- --build --matrix examples/csharp.yaml

flavors: [inference, training-apis]
providers: [cpu]
drivers: [csharp]
workloads:
  - mlp
  - name: minilm-head
    model: hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx
    shapes: {input_ids: 8x32}
    finetune: head
modes: [inference, training, finetune]
build:
  source: debian
  dependencies: system
