// Positions from an attention mask: a running sum of integers.
!ids = !torch.vtensor<[2,5],si64>
func.func @main(%mask: !ids) -> !ids {
  %int1 = torch.constant.int 1
  %none = torch.constant.none
  %count = torch.aten.cumsum %mask, %int1, %none : !ids, !torch.int, !torch.none -> !ids
  %y = torch.aten.mul.Tensor %count, %mask : !ids, !ids -> !ids
  return %y : !ids
}
