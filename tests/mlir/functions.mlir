// Two functions share a global. In one, the first input is twice as long as the second.
!any = !torch.vtensor<[?],f32>
module @model {
  util.global private @offset = dense<200> : tensor<1xi8>
  func.func @joined(%long: !any, %short: !any) -> !any {
    %twice = torch.symbolic_int "2*n" {min_val = 4, max_val = 4} : !torch.int
    %n = torch.symbolic_int "n" {min_val = 2, max_val = 2} : !torch.int
    torch.bind_symbolic_shape %long, [%n], affine_map<()[s0] -> (s0 * 2)> : !any
    torch.bind_symbolic_shape %short, [%n], affine_map<()[s0] -> (s0)> : !any
    %int0 = torch.constant.int 0
    %both = torch.prim.ListConstruct %long, %short : (!any, !any) -> !torch.list<vtensor>
    %all = torch.aten.cat %both, %int0 : !torch.list<vtensor>, !torch.int -> !any
    %y = func.call @shifted(%all) : (!any) -> !any
    return %y : !any
  }
  func.func @shifted(%x: !any) -> !any {
    %int1 = torch.constant.int 1
    %signless = util.global.load @offset : tensor<1xi8>
    %offset = torch_c.from_builtin_tensor %signless : tensor<1xi8> -> !torch.vtensor<[1],ui8>
    %y = torch.aten.add.Tensor %x, %offset, %int1 : !any, !torch.vtensor<[1],ui8>, !torch.int -> !any
    return %y : !any
  }
}
