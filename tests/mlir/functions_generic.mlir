#map = affine_map<()[s0] -> (s0 * 2)>
#map1 = affine_map<()[s0] -> (s0)>
"builtin.module"() <{sym_name = "model"}> ({
  "util.global"() <{initial_value = dense<-56> : tensor<1xi8>, sym_name = "offset", sym_visibility = "private", type = tensor<1xi8>}> : () -> ()
  "func.func"() <{function_type = (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>, sym_name = "joined"}> ({
  ^bb0(%arg1: !torch.vtensor<[?],f32>, %arg2: !torch.vtensor<[?],f32>):
    %4 = "torch.symbolic_int"() <{max_val = 4 : i64, min_val = 4 : i64, symbol_name = "2*n"}> : () -> !torch.int
    %5 = "torch.symbolic_int"() <{max_val = 2 : i64, min_val = 2 : i64, symbol_name = "n"}> : () -> !torch.int
    "torch.bind_symbolic_shape"(%arg1, %5) <{shape_expressions = #map}> : (!torch.vtensor<[?],f32>, !torch.int) -> ()
    "torch.bind_symbolic_shape"(%arg2, %5) <{shape_expressions = #map1}> : (!torch.vtensor<[?],f32>, !torch.int) -> ()
    %6 = "torch.constant.int"() <{value = 0 : i64}> : () -> !torch.int
    %7 = "torch.prim.ListConstruct"(%arg1, %arg2) : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.list<vtensor>
    %8 = "torch.aten.cat"(%7, %6) : (!torch.list<vtensor>, !torch.int) -> !torch.vtensor<[?],f32>
    %9 = "func.call"(%8) <{callee = @shifted}> : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    "func.return"(%9) : (!torch.vtensor<[?],f32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>, sym_name = "shifted"}> ({
  ^bb0(%arg0: !torch.vtensor<[?],f32>):
    %0 = "torch.constant.int"() <{value = 1 : i64}> : () -> !torch.int
    %1 = "util.global.load"() <{global = @offset}> : () -> tensor<1xi8>
    %2 = "torch_c.from_builtin_tensor"(%1) : (tensor<1xi8>) -> !torch.vtensor<[1],ui8>
    %3 = "torch.aten.add.Tensor"(%arg0, %2, %0) : (!torch.vtensor<[?],f32>, !torch.vtensor<[1],ui8>, !torch.int) -> !torch.vtensor<[?],f32>
    "func.return"(%3) : (!torch.vtensor<[?],f32>) -> ()
  }) : () -> ()
}) : () -> ()
