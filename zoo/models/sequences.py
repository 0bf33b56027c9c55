"""Models of speech and sound, and recurrent ones."""

from typing import Any

import torch
from torch import nn

from zoo.model import MODERN, VOCABULARY, Model, at, floats, tokens
from zoo.models.libraries import BLOCK, ENCODER_DECODER, WORDS, by_keyword, from_transformers

WAVE_ENCODER: dict[str, Any] = {
    **BLOCK,
    "conv_dim": (24, 24),
    "conv_kernel": (10, 3),
    "conv_stride": (5, 2),
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 4,
}
WAVES = (floats("batch", "samples"),)
WAVE_SIZES = at("batch samples", (2, 400), (1, 1003), (3, 57))
LISTEN = by_keyword("input_values")
PREDICT = by_keyword("input_ids", result="logits", use_cache=False)

SPEECH = {
    "whisper": Model(
        from_transformers(
            "WhisperForConditionalGeneration",
            **ENCODER_DECODER,
            **WORDS,
            decoder_start_token_id=1,
            max_source_positions=30,
        ),
        (floats("batch", 80, 60), tokens("batch", "written")),
        at("batch written", (2, 5), (1, 1), (3, 22)),
        by_keyword("input_features", "decoder_input_ids", result="logits", use_cache=False),
    ),
    "wav2vec2": Model(
        from_transformers("Wav2Vec2ForCTC", **WAVE_ENCODER), WAVES, WAVE_SIZES, LISTEN
    ),
    "wavlm": Model(from_transformers("WavLMModel", **WAVE_ENCODER), (floats(2, 400),), call=LISTEN),
    "conformer": Model(
        from_transformers("Wav2Vec2ConformerModel", **WAVE_ENCODER, max_source_positions=128),
        WAVES,
        WAVE_SIZES,
        LISTEN,
    ),
    "spectrogram_transformer": Model(
        from_transformers("ASTForAudioClassification", **BLOCK, max_length=50, num_mel_bins=40),
        (floats(2, 50, 40),),
        call=LISTEN,
    ),
    "hifigan": Model(
        from_transformers(
            "SpeechT5HifiGan",
            upsample_initial_channel=32,
            upsample_rates=[4, 2],
            upsample_kernel_sizes=[8, 4],
            resblock_kernel_sizes=[3],
            resblock_dilation_sizes=[[1, 3]],
        ),
        (floats("batch", "frames", 80),),
        at("batch frames", (2, 11), (1, 1), (3, 50)),
    ),
    "encodec": Model(
        from_transformers(
            "EncodecModel",
            hidden_size=16,
            num_filters=8,
            upsampling_ratios=[4],
            codebook_size=32,
            num_lstm_layers=1,
        ),
        (floats(1, 1, 26),),
        call=lambda codec, wave: codec.decoder(codec.encoder(wave)),
        routes=("onnx_legacy",),  # torch.export cannot follow its padding
    ),
}


class LanguageLstm(nn.Module):
    """A word-level language model of two layers, whose state the caller carries."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, 24)
        self.lstm = nn.LSTM(24, 40, num_layers=2, batch_first=True)
        self.predict = nn.Linear(40, VOCABULARY)

    def forward(self, ids: torch.Tensor, hidden: torch.Tensor, cell: torch.Tensor) -> Any:
        states, last = self.lstm(self.embed(ids), (hidden, cell))
        return self.predict(states), last


class Crnn(nn.Module):
    """The text reader: convolutions, then a GRU in both directions along the line."""

    def __init__(self) -> None:
        super().__init__()
        self.look = nn.Sequential(
            nn.Conv2d(1, 12, 3, padding=1), nn.BatchNorm2d(12), nn.ReLU(), nn.MaxPool2d((4, 2))
        )
        self.gru = nn.GRU(48, 20, bidirectional=True)
        self.predict = nn.Linear(40, 37)

    def forward(self, line: torch.Tensor) -> Any:
        columns = self.look(line).flatten(1, 2).permute(2, 0, 1)
        return self.predict(self.gru(columns)[0]).log_softmax(-1)


RECURRENT = {
    "lstm": Model(
        LanguageLstm,
        (tokens("batch", 5), *[floats(2, "batch", 40)] * 2),
        at("batch", (3,), (1,), (8,)),
    ),
    "crnn": Model(Crnn, (floats(2, 1, 16, 12),)),
    "rwkv": Model(
        from_transformers("RwkvForCausalLM", **WORDS, hidden_size=48, num_hidden_layers=2),
        (tokens(2, 3),),
        call=PREDICT,
    ),
    "mamba": Model(
        from_transformers("MambaForCausalLM", **WORDS, hidden_size=48, num_hidden_layers=1),
        (tokens(2, 5),),
        call=PREDICT,
        routes=MODERN,
    ),
}
