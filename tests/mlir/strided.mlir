// as_strided addresses the storage under a transpose, and its declared type has lost a size.
func.func @main(%x: !torch.vtensor<[3,4],f32>) -> !torch.vtensor<[?,2],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %sizes = torch.prim.ListConstruct %int3, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %strides = torch.prim.ListConstruct %int3, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %t = torch.aten.t %x : !torch.vtensor<[3,4],f32> -> !torch.vtensor<[4,3],f32>
  %y = torch.aten.as_strided %t, %sizes, %strides, %int2 : !torch.vtensor<[4,3],f32>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[?,2],f32>
  return %y : !torch.vtensor<[?,2],f32>
}
