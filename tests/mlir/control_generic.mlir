"builtin.module"() ({
  "func.func"() <{function_type = (!torch.vtensor<[3],f32>) -> !torch.bool, sym_name = "is_small", sym_visibility = "private"}> ({
  ^bb0(%arg4: !torch.vtensor<[3],f32>):
    %13 = "torch.constant.none"() : () -> !torch.none
    %14 = "torch.constant.int"() <{value = 20 : i64}> : () -> !torch.int
    %15 = "torch.aten.sum"(%arg4, %13) : (!torch.vtensor<[3],f32>, !torch.none) -> !torch.vtensor<[],f32>
    %16 = "torch.aten.lt.Scalar"(%15, %14) : (!torch.vtensor<[],f32>, !torch.int) -> !torch.vtensor<[],i1>
    %17 = "torch.aten.Bool.Tensor"(%16) : (!torch.vtensor<[],i1>) -> !torch.bool
    "func.return"(%17) : (!torch.bool) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (!torch.vtensor<[3],f32>) -> (!torch.vtensor<[3],f32>, !torch.int), sym_name = "main"}> ({
  ^bb0(%arg0: !torch.vtensor<[3],f32>):
    %0 = "torch.constant.int"() <{value = 0 : i64}> : () -> !torch.int
    %1 = "torch.constant.int"() <{value = 1 : i64}> : () -> !torch.int
    %2 = "torch.constant.int"() <{value = 2 : i64}> : () -> !torch.int
    %3 = "torch.constant.int"() <{value = 9223372036854775807 : i64}> : () -> !torch.int
    %4 = "func.call"(%arg0) <{callee = @is_small}> : (!torch.vtensor<[3],f32>) -> !torch.bool
    %5:2 = "torch.prim.Loop"(%3, %4, %arg0, %0) ({
    ^bb0(%arg1: !torch.int, %arg2: !torch.vtensor<[3],f32>, %arg3: !torch.int):
      %6 = "torch.aten.remainder.int"(%arg1, %2) : (!torch.int, !torch.int) -> !torch.int
      %7 = "torch.aten.eq.int"(%6, %0) : (!torch.int, !torch.int) -> !torch.bool
      %8 = "torch.prim.If"(%7) ({
        %12 = "torch.aten.mul.Scalar"(%arg2, %2) : (!torch.vtensor<[3],f32>, !torch.int) -> !torch.vtensor<[3],f32>
        "torch.prim.If.yield"(%12) : (!torch.vtensor<[3],f32>) -> ()
      }, {
        %11 = "torch.aten.add.Scalar"(%arg2, %1, %1) : (!torch.vtensor<[3],f32>, !torch.int, !torch.int) -> !torch.vtensor<[3],f32>
        "torch.prim.If.yield"(%11) : (!torch.vtensor<[3],f32>) -> ()
      }) : (!torch.bool) -> !torch.vtensor<[3],f32>
      %9 = "torch.aten.add.int"(%arg3, %1) : (!torch.int, !torch.int) -> !torch.int
      %10 = "func.call"(%8) <{callee = @is_small}> : (!torch.vtensor<[3],f32>) -> !torch.bool
      "torch.prim.Loop.condition"(%10, %8, %9) : (!torch.bool, !torch.vtensor<[3],f32>, !torch.int) -> ()
    }) : (!torch.int, !torch.bool, !torch.vtensor<[3],f32>, !torch.int) -> (!torch.vtensor<[3],f32>, !torch.int)
    "func.return"(%5#0, %5#1) : (!torch.vtensor<[3],f32>, !torch.int) -> ()
  }) : () -> ()
}) : () -> ()
