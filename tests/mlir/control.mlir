// while x.sum() < 20: x = x * 2 if steps is even else x + 1; steps += 1
!t = !torch.vtensor<[3],f32>
!sum = !torch.vtensor<[],f32>
func.func private @is_small(%x: !t) -> !torch.bool {
  %none = torch.constant.none
  %limit = torch.constant.int 20
  %sum = torch.aten.sum %x, %none : !t, !torch.none -> !sum
  %less = torch.aten.lt.Scalar %sum, %limit : !sum, !torch.int -> !torch.vtensor<[],i1>
  %answer = torch.aten.Bool.Tensor %less : !torch.vtensor<[],i1> -> !torch.bool
  return %answer : !torch.bool
}
func.func @main(%start: !t) -> (!t, !torch.int) {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %forever = torch.constant.int 9223372036854775807
  %begins = call @is_small(%start) : (!t) -> !torch.bool
  %end:2 = torch.prim.Loop %forever, %begins, init(%start, %int0) {
  ^bb0(%number: !torch.int, %x: !t, %steps: !torch.int):
    %parity = torch.aten.remainder.int %number, %int2 : !torch.int, !torch.int -> !torch.int
    %is_even = torch.aten.eq.int %parity, %int0 : !torch.int, !torch.int -> !torch.bool
    %next = torch.prim.If %is_even -> (!t) {
      %0 = torch.aten.mul.Scalar %x, %int2 : !t, !torch.int -> !t
      torch.prim.If.yield %0 : !t
    } else {
      %0 = torch.aten.add.Scalar %x, %int1, %int1 : !t, !torch.int, !torch.int -> !t
      torch.prim.If.yield %0 : !t
    }
    %more = torch.aten.add.int %steps, %int1 : !torch.int, !torch.int -> !torch.int
    %goes_on = func.call @is_small(%next) : (!t) -> !torch.bool
    torch.prim.Loop.condition %goes_on, iter(%next, %more : !t, !torch.int)
  } : (!torch.int, !torch.bool, !t, !torch.int) -> (!t, !torch.int)
  return %end#0, %end#1 : !t, !torch.int
}
