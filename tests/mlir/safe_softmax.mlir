// Attention written out, with a softmax that torch-mlir has no op for.
!rows = !torch.vtensor<[1,?,4],f32>
!columns = !torch.vtensor<[1,4,?],f32>
!scores = !torch.vtensor<[1,?,?],f32>
func.func @main(%x: !rows, %mask: !scores) -> !rows {
  %int1 = torch.constant.int 1
  %int-1 = torch.constant.int -1
  %none = torch.constant.none
  %keys = torch.aten.transpose.int %x, %int1, %int-1 : !rows, !torch.int, !torch.int -> !columns
  %raw = torch.aten.matmul %x, %keys : !rows, !columns -> !scores
  %masked = "torch.aten.add.Tensor"(%raw, %mask, %int1) : (!scores, !scores, !torch.int) -> !scores
  %p = torch.operator "torch.aten._safe_softmax"(%masked, %int-1, %none) : (!scores, !torch.int, !torch.none) -> !scores
  %y = torch.aten.matmul %p, %x : !scores, !rows -> !rows
  return %y : !rows
}
