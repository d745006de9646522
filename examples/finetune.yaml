# Fine-tunes a Hugging Face ONNX encoder without PyTorch, through Python and through C: train, evaluate,
# resume from a checkpoint, export, and run the export in the inference build. Nothing is compiled.
#
#   nox -s matrix -- --matrix examples/finetune.yaml

flavors: [inference, training]
providers: [cpu]
modes: [finetune]
drivers: [python, c]
workloads:
  - name: minilm-head
    model: hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx
    shapes: {input_ids: 8x32}  # of generated examples; or your own, with `inputs: examples.npz`
    finetune: {layers: head, classes: 4}
  - name: minilm-last-layer
    model: hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx
    shapes: {input_ids: 8x32}
    finetune: {layers: 1, classes: 4, keep: ../results/minilm-last-layer}
  - name: minilm-all
    model: hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx
    shapes: {input_ids: 8x32}
    finetune: {layers: all, classes: 4}
