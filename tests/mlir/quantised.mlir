!real = !torch.vtensor<[6],f32>
!stored = !torch.vtensor<[6],!torch.quint8>
func.func @main(%x: !real) -> (!torch.vtensor<[6],ui8>, !real) {
  %scale = torch.constant.float 2.500000e-01
  %zero = torch.constant.int 100
  %quint8 = torch.constant.int 13
  %q = torch.aten.quantize_per_tensor %x, %scale, %zero, %quint8 : !real, !torch.float, !torch.int, !torch.int -> !stored
  %integers = torch.aten.int_repr %q : !stored -> !torch.vtensor<[6],ui8>
  %back = torch.aten.dequantize.self %q : !stored -> !real
  return %integers, %back : !torch.vtensor<[6],ui8>, !real
}
