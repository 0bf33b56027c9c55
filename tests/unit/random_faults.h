// random_faults.h: the rows of random_graph_test.c for graphs that once found a fault.
static const past_fault past_faults[] = {
    {"a reshape whose sizes are differences",
     {{12}, {3}},
     "%x: f64[16,a,9], %w: f64[1,9,6]",
     "%c = ceil %x; guard nonneg(a - 1) \"too short\"\n"
     "%y: f64[16,div(a + 1, 2),6] = conv %c, %w stride=[2]; return %y",
     NULL},
    {"a piece that starts after others whose sizes are differences",
     {{3, 4, 2}, {1, 7, 1}},
     "%x: f32[c,b,a], %w: f32[3,a,9], %row: f32[9]",
     "guard nonneg(b - 3) \"too short\"\n"
     "%y: f32[c,div(b + 1, 2) - 1,9] = conv %x, %w stride=[2] dilation=[2] before=[2]\n"
     "%one: f32[1,div(b + 1, 2) - 1,9] = view %row [i2]\n"
     "%rest: f32[a,div(b + 1, 2) - 1,9] = view %row [i2]\n"
     "%z = concat %y, %y, %one, %rest axis=0; return %z",
     NULL},
    {"a masked load of which half is masked off",
     {{0}, {8}},
     "%x: f32[a,a,a], %i: i64[a,a,3]",
     "%zero: i64[a,a,3] = iota 0; %last: i64[a,a,3] = iota a - 1\n"
     "%low = max %i, %zero; %j = min %low, %last; %g: f32[a,a,3] = gather %x, %j [i0, i1, ?]\n"
     "%r: f32[a*a,3] = view %g [div(i0, a), mod(i0, a), i1]; %e = gelu %r; %s = mul %e, %e\n"
     "%d = sub %r, %s; %fill: f32[] = constant -3\n"
     "%y: f32[a*a + 3,6] = pad %d, %fill before=[1, 1]; return %y",
     "x86-64-v4-on-v3"},
    {"the same, in the patch of a convolution",
     {{0}},
     "%x: f32[1,8,11,20]",
     "%i: i64[2,3,20,20] = iota mod(i0 + i1 + i2 + i3, 5); %w: f32[2,3,20,20] = cast %i\n"
     "%y: f32[1,9,11,20] = conv %x, %w before=[1, 1]; return %y",
     "x86-64-v4-on-v3"},
    {"an outlier beside a weight of 0, in Winograd's way",
     {{0}},
     "%x: f32[2,9,6,17]",
     "%i: i64[3,3,17,16] = iota mod(i0 + 2*i1 + 3*i2 + i3, 5) - 2; %w: f32[3,3,17,16] = cast %i\n"
     "%y: f32[2,9,6,16] = conv %x, %w before=[1, 1]; return %y",
     NULL},
    {"a convolution of nothing but padding, with infinite weights",
     {{0}},
     "%x: f32[2,0,4,5], %w: f32[1,3,5,5]",
     "%inf: f32[] = constant inf; %big: f32[1,3,5,5] = view %inf []; %v = mul %w, %big\n"
     "%y: f32[2,1,4,5] = conv %x, %v before=[1, 1]; return %y",
     NULL},
    {"padding in a type that has no zero",
     {{0}},
     "%x: f8E8M0FNU[65,2,2], %w: f8E8M0FNU[3,1,32]",
     "%y: f8E8M0FNU[65,2,32] = conv %x, %w groups=2; return %y",
     NULL},
    {"bounds that take a long proof",
     {{1, 2, 7}, {0, 6, 7}},
     "%x: f32[b,a,100], %v: f32[1,100,c], %w: f32[2,c,2]",
     "%fill: f32[] = constant -0.5; %p: f32[b,a + 3,100] = pad %x, %fill before=[0, 0, 0]\n"
     "%h: f32[b,div(a, 2) + 2,c] = conv %p, %v stride=[2]\n"
     "%k: f32[b,div(a, 2) + 2,2] = conv %h, %w before=[1]\n"
     "%r: f32[b,2*div(a, 2) + 4] = view %k [i0, div(i1, 2), mod(i1, 2)]; %y = neg %r; return %y",
     NULL},
    {"attention weights that count as 0",
     {{0}},
     "%q: f32[130,2,9], %v: f32[130,2,3], %scale: f32[130,2,2], %bias: f32[130,2,2]",
     "%keep: bool[130,2,2] = iota 1; %k = add %q, %q\n"
     "%y = attention %k, %k, %v, %scale, %bias, %keep, %bias; return %y",
     NULL},
    {"the same, where attention is spelt out",
     {{0}},
     "%i: i64[45,6,4], %k: f32[45,4,7], %v: f32[45,7,31]",
     "%j = mul %i, %i; %q: f32[45,6,4] = cast %j; %s = matmul %q, %k\n"
     "%top = reduce %s combine=max axes=[2]; %tops: f32[45,6,7] = view %top [i0, i1, 0]\n"
     "%d = sub %s, %tops; %e = exp %d; %sum = reduce %e combine=add axes=[2]\n"
     "%sums: f32[45,6,7] = view %sum [i0, i1, 0]; %p = div %e, %sums; %y = matmul %p, %v; return "
     "%y",
     NULL},
};
