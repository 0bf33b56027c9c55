"""OpenVINO, tuned for latency, in f32: left alone it picks bf16 where the processor has that."""

from collections.abc import Sequence
from functools import partial

from bench import cases, catalog
from bench.peers.peer import Call, Job, Peer, Setting


def load(job: Job, inputs: Sequence[cases.Array], **properties: object) -> Call:
    import openvino

    properties |= {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    model = openvino.Core().compile_model(job.model, "CPU", properties)
    if model.get_property("INFERENCE_PRECISION_HINT") != openvino.Type.f32:
        raise RuntimeError("OpenVINO did not take f32 as its precision")
    request = model.create_infer_request()
    for index, array in enumerate(inputs):
        request.set_input_tensor(index, openvino.Tensor(array))
    return lambda: request.infer(share_outputs=True).to_tuple()


def settings(model: str) -> list[Setting]:
    found = [Setting("as exported", load)]
    if model in catalog.QUANTIZED_FROM:  # without VNNI, its default integer sums can saturate
        found.append(Setting("no integer kernels", partial(load, LP_TRANSFORMS_MODE=False)))
    return found


PEER = Peer("openvino", "OpenVINO", "openvino", "openvino", settings)
