"""Language models from transformers: encoders, decoders and both together."""

from typing import Any

import torch

from zoo.model import MODERN, Model, at, floats, padding_mask, tokens
from zoo.models.libraries import (
    BLOCK,
    ENCODER_DECODER,
    LAYER,
    WORDS,
    Builder,
    by_keyword,
    find,
    from_transformers,
)

TEXTS = (tokens("batch", "length"), padding_mask("batch", "length"))
TEXT_SIZES = at("batch length", (2, 13), (1, 1), (3, 70))
ONE_TEXT = (tokens(2, 19), padding_mask(2, 19))

ENCODE = by_keyword("input_ids", "attention_mask")
PREDICT = by_keyword("input_ids", "attention_mask", result="logits", use_cache=False)
TRANSLATE = by_keyword(
    "input_ids", "attention_mask", "decoder_input_ids", result="logits", use_cache=False
)

GROUPED: dict[str, Any] = {**BLOCK, "num_key_value_heads": 2}


def language_model(name: str, /, **config: Any) -> Builder:
    return from_transformers(name, **{**WORDS, **config})


def encoder(name: str, /, **config: Any) -> Model:
    return Model(language_model(name, **config), TEXTS, TEXT_SIZES, ENCODE)


def static_encoder(name: str, /, **config: Any) -> Model:
    return Model(language_model(name, **config), ONE_TEXT, call=ENCODE)


def decoder(name: str, /, **config: Any) -> Model:
    return Model(language_model(name, **config), TEXTS, TEXT_SIZES, PREDICT)


def static_decoder(name: str, /, **config: Any) -> Model:
    return Model(language_model(name, **config), ONE_TEXT, call=PREDICT)


def translator(name: str, /, **config: Any) -> Model:
    sizes = at("batch length written", (2, 13, 5), (1, 40, 1), (3, 1, 21))
    inputs = (*TEXTS, tokens("batch", "written"))
    return Model(language_model(name, **config), inputs, sizes, TRANSLATE)


def continue_from_cache(
    network: Any, ids: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
) -> Any:
    """One step of generation, with the past keys and values as inputs and results."""
    cache = find("transformers:DynamicCache")()
    cache.update(keys, values, 0)
    logits = network(ids, past_key_values=cache, use_cache=True).logits
    return logits, cache.layers[0].keys, cache.layers[0].values


ENCODERS = {
    "bert": encoder("BertModel", **BLOCK),
    "roberta": encoder("RobertaForMaskedLM", **BLOCK),
    "distilbert": encoder("DistilBertForQuestionAnswering", **LAYER, hidden_dim=80),
    "albert": static_encoder("AlbertModel", **BLOCK, embedding_size=16),
    "mpnet": encoder("MPNetModel", **BLOCK),
    "deberta_v2": encoder(
        "DebertaV2Model",
        **BLOCK,
        relative_attention=True,
        position_buckets=16,
        pos_att_type=["p2c", "c2p"],
    ),
    "modernbert": static_encoder(
        "ModernBertModel",
        **{**BLOCK, "num_hidden_layers": 2},
        local_attention=8,
        cls_token_id=1,
        sep_token_id=2,
    ),
    "convbert": encoder("ConvBertModel", **BLOCK, embedding_size=48),
    "xlnet": Model(
        language_model("XLNetModel", d_model=48, n_head=4, d_head=12, n_layer=1, d_inner=80),
        (tokens(2, 19),),
        call=by_keyword("input_ids"),
    ),
    "clip": Model(
        from_transformers(
            "CLIPModel",
            text_config={**BLOCK, **WORDS},
            vision_config={**BLOCK, "image_size": 32, "patch_size": 8},
            projection_dim=24,
        ),
        (*ONE_TEXT, floats(3, 3, 32, 32)),
        call=by_keyword(
            "input_ids", "attention_mask", "pixel_values", result="logits_per_text text_embeds"
        ),
    ),
}

DECODERS = {
    "gpt2": decoder("GPT2LMHeadModel", **LAYER),
    "llama": decoder("LlamaForCausalLM", **GROUPED),
    "qwen3_with_cache": Model(
        language_model("Qwen3ForCausalLM", **GROUPED, head_dim=16),
        (tokens("batch", "length"), *[floats("batch", 2, "past", 16)] * 2),
        at("batch length past", (2, 3, 7), (1, 1, 40), (3, 9, 1)),
        continue_from_cache,
    ),
    "mistral": decoder("MistralForCausalLM", **GROUPED, sliding_window=6),
    "gemma2": static_decoder("Gemma2ForCausalLM", **GROUPED, head_dim=16, sliding_window=6),
    "phi": static_decoder("PhiForCausalLM", **BLOCK),
    "gpt_neox": static_decoder("GPTNeoXForCausalLM", **{**BLOCK, "hidden_size": 64}),
    "gptj": static_decoder("GPTJForCausalLM", **LAYER, rotary_dim=8, n_positions=64),
    "bloom": decoder("BloomForCausalLM", **LAYER),
    "falcon": static_decoder("FalconForCausalLM", **LAYER),
    "mixtral": Model(
        language_model(
            "MixtralForCausalLM",
            **GROUPED,
            num_local_experts=4,
            experts_implementation="batched_mm",
        ),
        ONE_TEXT,
        call=PREDICT,
        routes=MODERN,
    ),
    "deepseek_v3": Model(
        language_model(
            "DeepseekV3ForCausalLM",
            **BLOCK,
            num_key_value_heads=4,
            moe_intermediate_size=24,
            n_routed_experts=8,
            n_group=2,
            topk_group=1,
            num_experts_per_tok=2,
            first_k_dense_replace=0,
            kv_lora_rank=16,
            q_lora_rank=24,
            qk_rope_head_dim=8,
            qk_nope_head_dim=12,
            v_head_dim=16,
        ),
        TEXTS,
        TEXT_SIZES,
        PREDICT,
        routes=("pt2",),  # ONNX's exporters cannot write the grouped product of its experts
    ),
}

ENCODER_DECODERS = {
    "t5": translator(
        "T5ForConditionalGeneration",
        **LAYER,
        num_decoder_layers=1,
        d_kv=12,
        d_ff=80,
        feed_forward_proj="gated-gelu",
    ),
    "bart": translator("BartForConditionalGeneration", **ENCODER_DECODER),
    "m2m100": Model(
        language_model("M2M100ForConditionalGeneration", **ENCODER_DECODER),
        (*ONE_TEXT, tokens(2, 7)),
        call=TRANSLATE,
    ),
    "marian": Model(
        language_model("MarianMTModel", **ENCODER_DECODER, decoder_start_token_id=0),
        (*ONE_TEXT, tokens(2, 7)),
        call=TRANSLATE,
    ),
}
