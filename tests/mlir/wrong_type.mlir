// The ONNX importer writes an unknown rank as rank 0, and an unknown type as none.
func.func @main(%row: !torch.vtensor<[1,3],f32>, %x: !torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %shape = torch.operator "onnx.Shape"(%x) : (!torch.vtensor<[?,3],f32>) -> !torch.none
  %wide = torch.operator "onnx.Expand"(%row, %shape) : (!torch.vtensor<[1,3],f32>, !torch.none) -> !torch.vtensor<[],f32>
  %y = torch.operator "onnx.Concat"(%wide, %x) {torch.onnx.axis = 0 : si64} : (!torch.vtensor<[],f32>, !torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32>
  return %y : !torch.vtensor<[?,3],f32>
}
