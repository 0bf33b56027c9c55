"""The engines that Ferrule is compared with. To add one, write its module and list it here.

A peer's functions import its library themselves, so that each process holds only one engine.
"""

from bench.peers import inductor, iree_cpu, onnx_runtime, open_vino

PEERS = {
    peer.key: peer for peer in (onnx_runtime.PEER, open_vino.PEER, inductor.PEER, iree_cpu.PEER)
}
