"""The lines that a random program is made of.

`<a|b>` is a choice, and each `{name}` is a method of `Operands`. A digit after a name asks for
another draw. A line that PyTorch refuses is drawn again, so these need not suit every operand.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    weight: int
    text: str
    rounds: bool = False  # implementations may differ in the last bits
    is_sharp: bool = False  # those bits could change the result a lot, so operands must be exact
    converts: bool = False  # a float out of an integer's range would be undefined
    writes: bool = False  # a statement that changes {x}

    @property
    def lines(self) -> list[str]:
        return [line.strip() for line in self.text.strip().splitlines()]


VIEWS = """
    {x}[{index}]
    {x}[{index}]
    {x}[{index}]
    {x}.<transpose|swapaxes|movedim>({d}, {d2})
    {x}.permute({order})
    {x}.<mT|t()|contiguous()|clone()|ravel()|detach()|squeeze()>
    {x}.clone(memory_format=torch.<contiguous_format|preserve_format|channels_last>)
    {x}.<unsqueeze|squeeze|flatten>({d})
    {x}[{before}<:1|-1:>].squeeze(<|{d}>)
    {x}.flatten({d}, {d2})
    {x}.unflatten({d}, <(-1, 2)|(3, -1)|(1, -1)>)
    {x}.<reshape|view>(<-1|2, -1|-1, 3|{size}, -1|-1, 1, {size}>)
    {x}.<reshape|view>(*reversed({x}.shape))
    {x}.unsqueeze({d}).expand({count}, *[-1] * ({x}.ndim + 1))
    {x}.narrow({d}, {offset}, {count})
    {x}.select({d}, {offset})
    {x}.<split|chunk|tensor_split>({count}, {d})[<0|1|-1>]
    {x}.split([1, {size} - 1], {d})[<0|1>]
    {x}.unbind({d})[{offset}]
    {x}.diagonal({offset}, {d}, {d2})
    {x}.unfold({d}, {count}, {count2})
    {nonempty}.as_strided(({count}, 2), ({count2}, {count3})<|, 1>)
    torch.broadcast_tensors({x}, {y})[0]
    torch.<atleast_2d({x})|meshgrid({x}, indexing="ij")[0]|dropout({x}, 0.5, False)>
    torch.einsum("<...ji|...ii|i...>", {x})
    {x}.<sum_to_size({x}.shape)|type_as({x})|real|conj()|positive()|reshape_as({x})>
"""

MOVES = """
    {x}.flip({dims})
    {x}.roll(<{offset}|-7|{offset}, {d}|9, {d}>)
    {x}.rot90({offset}, ({d}, {d2}))
    {x}.repeat({counts})
    {x}.tile(({count}, {count2}))
    {x}.repeat_interleave({count}<|, {d}>)
    {x}.<tril|triu|diag|diag_embed>({offset})
    torch.<cat|stack>([{x}, {twin}<|, {x}>], {d})
    torch.cat([{x}.narrow({d}, 0, <0|1>), {twin}, {x}], {d})
    torch.<hstack|vstack|dstack|column_stack>([{x}, {twin}])
    F.pad({x}, ({offset}, {offset2}<|, {offset3}, 1>), value={whole})
    F.pad({x}, ({count}, <0|1><|, 1, 2>), mode="<reflect|replicate|circular>")
    F.<pixel_shuffle|pixel_unshuffle|channel_shuffle>({x}, 2)
    F.interpolate({x}, <scale_factor=2|scale_factor=1.5|size=5>, mode="<nearest|nearest-exact>")
    F.unfold({x}, 2, padding=<0|1>, stride={count})
    {x}.index_select({d}, {places})
    {x}.gather({d}, {spread})
    {x}.take_along_dim({spread}, {d})
    {x}[{before}{signed}]
    {x}[{before}{signed}<|[:, None]>, <None|...|:|0>]
    {x}[{before}{signed}, <|:, |None, |..., >{signed} * 0 - 1]
    {x}[{before}{signed}[:, None], <|:, >{signed} * 0]
    {x}.scatter({d}, {spread}, {whole})
    {x}.scatter_add({d}, {spread}, {x}.gather({d}, {spread}))
    {x}.scatter_reduce({d}, {spread}, -{x}.gather({d}, {spread}), "<sum|amax>", include_self={flag})
    {x}.index_add({d}, {places}, {x}.index_select({d}, {places})<|, alpha=2>)
    {x}.index_fill({d}, {signed}, {whole})
    {x}.masked_fill({mask}, {whole})
    {x}.masked_scatter({mask}, {x}.flip({d}))
    {x}.select_scatter({x}.select({d}, 0), {d}, {offset})
    torch.where({mask}, {x}, <{y}|{number}>)
    torch.where({mask}, {number}, {x})
    torch.<full_like({x}, {whole})|ones_like({x})|arange({size})|eye({size}, 3)>
    {x}.new_<zeros|ones>({size}, 2)
"""

ARITHMETIC = """
    {x} <+|-|*> {y}
    {x} <+|-|*> {y}
    {y} <+|-|*> {x}
    {x} <+|-|*> <{number}|{size}>
    <{number}|{size}> <+|-|*> {x}
    torch.<add|sub|rsub>({x}, {y}, alpha={whole})
    torch.<maximum|minimum|fmax|fmin>({x}, {y})
    {x}.<neg|abs|relu|square|nan_to_num>()
    {x}.clamp(<{number}|None|-1>, <{number2}|2>)
    {x}.clamp(<min|max>={y})
    {x}.addcmul({y}, {y2}, value={whole})
    {x} ** <0|1|2|3>
    {x} + torch.arange({x}.shape[-1]<|, dtype={dtype}>)
    {x}.<sum|amax|amin|nansum>({dims}, {flag})
    {x}.<sum|max|min>()
    {x}.cumsum({d})
    {x}.diff(dim={d})
    {x}.<sort({d}, {flag})|topk({count}, {d}, {flag})|median({d})|kthvalue({count}, {d})>[0]
    {x} @ {matrix}
    {x}.mT @ {x}
    F.linear({x}, {matrix}.t())
    torch.einsum("<...i,...i|...i,...j|i...,i...|...ji,...jk>", {x}, {x})
    torch.tensordot({x}, {x}, ([{d}], [{d}]))
    F.conv{spatial}d({x}, {filters}, None, {count}, <0|1|2>, <1|2>)
    F.conv{spatial}d({x}, {filters}, padding="same")
    F.conv_transpose{spatial}d({finite}, {filters}.transpose(0, 1), None, {count}, <0|1>, <0|1>)
    F.max_pool{spatial}d({x}, <2|3>, {count}, <0|1>, ceil_mode={flag})
    F.adaptive_max_pool{spatial}d({x}, {count})
"""

ROUNDED = """
    {x}.<exp|tanh|sigmoid|erf|sin|cos|atan|sinh|expm1>()
    F.<gelu|silu|softplus|elu|leaky_relu|hardswish|hardsigmoid|mish|logsigmoid|selu>({x})
    {x}.<softmax|log_softmax|logcumsumexp|cumprod|prod>({d})
    {x}.<mean|logsumexp>({dims}, {flag})
    {x}.<var|std>({dims}, correction=<0|1>, keepdim={flag})
    torch.linalg.vector_norm({x}, <1|2|3|torch.inf>, {dims}, {flag})
    torch.<hypot|logaddexp>({x}, {y})
    {x}.lerp({twin}, 0.25)
    {x} / <3|2.5|{size}>
    F.avg_pool{spatial}d({x}, <2|3>, {count}, <0|1>, {flag}, {flag2})
    F.adaptive_avg_pool{spatial}d({x}, {count})
    F.interpolate({floats}, <5, None|None, 2|None, 0.6>, "<linear|bilinear|bicubic>", {flag})
    F.scaled_dot_product_attention({floats}, {finite}, {x}, is_causal={flag})
    F.glu({x}, {d})
"""

# Each has a pole, or cancels.
STEEP = """
    {x}.abs().<log|sqrt|rsqrt|log1p|reciprocal|log2>()
    {x} / {y}.abs().add(1)
    {number} / {x}.abs().add(1)
    <2|0.5> ** {x}.clamp(0, 5)
    {x}.abs() ** <0.5|-1.0|1.5>
    F.<layer_norm|rms_norm>({x}, {x}.shape[<-1|-2>:], eps=0.1)
    F.group_norm({x}, <1|2>, eps=0.1)
    F.normalize({x}, dim={d})
"""

SHARP = """
    {x}.<lt|le|gt|ge|eq|ne>(<{y}|{number}>)
    {x}.<floor|ceil|round|trunc|sign|frac|isnan|isfinite|logical_not|bitwise_not|bool>()
    torch.<logical|bitwise>_<and|or|xor>({x}, {y})
    {x}.bitwise_<left|right>_shift({count})
    {x} <//|%> <2|-2|3|-3|0.5|-1.5|({y}.abs() + 1)|(-1 - {y}.abs())>
    {x}.fmod(<2|-3|1.5>)
    {x}.div(<2|-2|-0.5|4>, rounding_mode="<floor|trunc>")
    {x}.<argmax|argmin|any|all>(<|{d}|{d}, True>)
    {x}.<max|min|cummax|cummin>({d})[<0|1>]
    {x}.sort(dim={d}, descending={flag}, stable=True)[1]
    {x}.count_nonzero({d})
    {x}[{x}.gt(0)].sum()
    {x}.nonzero().sum(0)
    F.one_hot({x}.gt(0).long(), 3)
    torch.bucketize({x}, torch.tensor([-1, 0, 2]), right={flag})
"""

CONVERSIONS = """
    {x}.to({dtype})
    {x}.to({dtype})
    {x}.type_as({y})
    {x}.<sum|cumsum>({d}, dtype={dtype})
"""

WRITES = """
    {x}.<add_|sub_|mul_|copy_|clamp_min_>({y})
    {x}.<add_|mul_|fill_|clamp_max_>({whole})
    {x}.<neg_|abs_|relu_|zero_|tril_|square_>()
    {x}.cumsum_({d})
    {x}[{index}] <=|+=|*=> {whole}
    {x}[{index}] <=|+=|-=> {x}[{index}].<clone().neg|sum|amax>()
    {x}[{mask}] = {whole}
    {x}[{before}{signed}] <=|+=> {whole}
    {x}.index_put_(({first},), {x}.new_ones(()), accumulate=True)
    {x}.masked_fill_({mask}, {whole})
    {x}.index_fill_({d}, {signed}, {whole})
    {x}.scatter_add_({d}, {spread}, {x}.gather({d}, {spread}))
    {x}.copy_({x}.flip({d}))
    {x}.<transpose_({d}, {d2})|unsqueeze_({d})|squeeze_({d})>
"""

FAMILIES = [
    Family(10, VIEWS),
    Family(6, MOVES),
    Family(7, ARITHMETIC),
    Family(2, ROUNDED, rounds=True),
    Family(1, STEEP, rounds=True, is_sharp=True),
    Family(3, SHARP, is_sharp=True),
    Family(2, CONVERSIONS, is_sharp=True, converts=True),
    Family(5, WRITES, is_sharp=True, converts=True, writes=True),
]
