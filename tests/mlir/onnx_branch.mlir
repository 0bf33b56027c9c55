// The else branch comes first. Each function has its own opset: at 11, Softmax flattens.
!t = !torch.vtensor<[1,2,2],f32>
module {
  func.func @main(%c: !torch.vtensor<[],i1>, %x: !t) -> !t attributes {torch.onnx_meta.opset_version = 17 : si64} {
    %y = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !t {
      %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense_resource<_> : tensor<2xf32>} : () -> !torch.vtensor<[2],f32>
      %1 = torch.operator "onnx.Add"(%x, %0) : (!t, !torch.vtensor<[2],f32>) -> !t
      torch.operator_terminator %1 : !t
    }, {
      %0 = func.call @"old\0Asoftmax"(%x) : (!t) -> !t
      torch.operator_terminator %0 : !t
    }
    return %y : !t
  }
  func.func private @"old\0Asoftmax"(%x: !t) -> !t attributes {torch.onnx_meta.opset_version = 11 : si64} {
    %0 = torch.operator "onnx.Softmax"(%x) {torch.onnx.axis = 1 : si64} : (!t) -> !t loc(#loc1)
    return %0 : !t
  }
}
#loc1 = loc(callsite("/head/Softmax" at fused["model.py":3:1 to :9, unknown]))

{-#
  dialect_resources: {
    builtin: {
      _: "0x080000000000803F000000C0"
    }
  }
#-}
