// math_tables.c: the coefficients of the math functions. tools/fit_math.py writes it.
#include "kernel/math_tables.h"

const fr_math_table fr_f32_table = {
    // Weighted error: 1.3e-07
    .exp = {5, (const double[]){0x1.ffffeep-1, 0x1.fffdbcp-2, 0x1.555d46p-3, 0x1.573d4ap-5,
                                0x1.0eba4ap-7}},
    // Weighted error: 9.4e-08
    .exp2 = {5, (const double[]){0x1.62e42ap-1, 0x1.ebf9bcp-3, 0x1.c6b6a4p-5, 0x1.3cea64p-7,
                                 0x1.5bf792p-10}},
    // Weighted error: 1.4e-08
    .expm1 = {5, (const double[]){0x1.fffffep-2, 0x1.5554bp-3, 0x1.555714p-5, 0x1.122792p-7,
                                  0x1.6b7594p-10}},
    // Weighted error: 8.1e-10
    .log = {3, (const double[]){0x1.55557ap-1, 0x1.995ed6p-2, 0x1.31e08p-2}},
    // Weighted error: 3.7e-09
    .sin = {3, (const double[]){-0x1.555546p-3, 0x1.11077ep-7, -0x1.9956bp-13}},
    // Weighted error: 1.1e-10
    .cos = {4, (const double[]){-0x1p-1, 0x1.55554ap-5, -0x1.6c0c2ep-10, 0x1.99eacep-16}},
    // Weighted error: 1.5e-08
    .atan = {8, (const double[]){-0x1.5554e6p-2, 0x1.997aeap-3, -0x1.231bcap-3, 0x1.b56bc4p-4,
                                 -0x1.36862ap-4, 0x1.64d824p-5, -0x1.0fbaecp-6, 0x1.8602a4p-9}},
    // Weighted error: 1.3e-09
    .erf = {7, (const double[]){0x1.06eba8p-3, -0x1.81274p-2, 0x1.ce2d52p-4, -0x1.b7fec4p-6,
                                0x1.542fecp-8, -0x1.a5197ap-11, 0x1.4c5cb4p-14}},
    // Weighted error: 4.5e-08
    .log_tail = {8, (const double[]){-0x1.26af1cp+0, -0x1.d62dbcp-2, -0x1.af8dcep-5, 0x1.e31b96p-8,
                                     -0x1.a3c0b6p-12, -0x1.1e03d2p-14, 0x1.bb94b2p-17,
                                     -0x1.3dc88p-21}},
    .log_tail_end = 0x1.9d48fcp+3,
    .turns_per_radian = {7, (const double[]){0x1.45f3068p-3, 0x1.727220ap-29, 0x1.29fc274p-58,
                                             0x1.7d1f534p-86, 0x1.bb81b68p-115, 0x1.14acc9ep-141,
                                             0x1.0e4107p-172}},
};

const fr_math_table fr_f64_table = {
    // Weighted error: 6.9e-18
    .exp = {11,
            (const double[]){0x1p+0, 0x1.000000000000ap-1, 0x1.5555555555503p-3,
                             0x1.555555555069dp-5, 0x1.1111111124dd4p-7, 0x1.6c16c18481a6p-10,
                             0x1.a01a013c4196ap-13, 0x1.a019993c39563p-16, 0x1.71def94f181bcp-19,
                             0x1.28ae2015f520ep-22, 0x1.adca18d0f3755p-26}},
    // Weighted error: 5.3e-18
    .exp2 = {11,
             (const double[]){0x1.62e42fefa39efp-1, 0x1.ebfbdff82c5a4p-3, 0x1.c6b08d704a122p-5,
                              0x1.3b2ab6fba01b3p-7, 0x1.5d87fe78a11ebp-10, 0x1.4309130ebe4ap-13,
                              0x1.ffcbfc58eb142p-17, 0x1.62bfc7d8c64b4p-20, 0x1.b525409726d89p-24,
                              0x1.e61af211dda5dp-28, 0x1.e944f62ee1d07p-32}},
    // Weighted error: 3e-19
    .expm1 = {11,
              (const double[]){0x1p-1, 0x1.5555555555559p-3, 0x1.555555555554dp-5,
                               0x1.111111110f659p-7, 0x1.6c16c16c1ab09p-10, 0x1.a01a01b000a03p-13,
                               0x1.a01a018e06d61p-16, 0x1.71ddf81924dc2p-19, 0x1.27e51356ad655p-22,
                               0x1.af5f179f608e9p-26, 0x1.1f19f78eafff9p-29}},
    // Weighted error: 1.2e-18
    .log = {7, (const double[]){0x1.5555555555592p-1, 0x1.999999997ff29p-2, 0x1.24924941e01f2p-2,
                                0x1.c71c521568adcp-3, 0x1.74663cb1da009p-3, 0x1.39a1eedbbf638p-3,
                                0x1.2f037d035ed01p-3}},
    // Weighted error: 7.7e-23
    .long_log = {8,
                 (const double[]){0x1.9999999999996p-2, 0x1.2492492492f49p-2, 0x1.c71c71c597ee2p-3,
                                  0x1.745d182897fd9p-3, 0x1.3b1364fe51a39p-3, 0x1.112067282d585p-3,
                                  0x1.de3eb26654cdp-4, 0x1.eabb80b532d56p-4}},
    // Weighted error: 3.5e-18
    .sin = {6,
            (const double[]){-0x1.5555555555549p-3, 0x1.111111110f8a6p-7, -0x1.a01a019c16098p-13,
                             0x1.71de357afd532p-19, -0x1.ae5e687a987edp-26, 0x1.5d93968e100ebp-33}},
    // Weighted error: 5.2e-20
    .cos = {7, (const double[]){-0x1p-1, 0x1.555555555554bp-5, -0x1.6c16c16c1504bp-10,
                                0x1.a01a019c9774p-16, -0x1.27e4f7f8e4f46p-22, 0x1.1ee9e1589c919p-29,
                                -0x1.8fa990598cca4p-37}},
    // Weighted error: 4.1e-18
    .atan = {20,
             (const double[]){-0x1.555555555552ap-2,  0x1.9999999995aecp-3,  -0x1.2492492392458p-3,
                              0x1.c71c71842a46fp-4,   -0x1.745d11fb5ef32p-4, 0x1.3b136a199f359p-4,
                              -0x1.110e6da5a4578p-4,  0x1.e1bcf88e94d87p-5,  -0x1.ae6450e484b47p-5,
                              0x1.82eebb3a888bap-5,   -0x1.59d81110ea54cp-5, 0x1.2c985921102b1p-5,
                              -0x1.eb49f37421a87p-6,  0x1.69d970fe61021p-6,  -0x1.ca99686de3618p-7,
                              0x1.dc0709c67524fp-8,   -0x1.7ea9137651fc4p-9, 0x1.ba408bf575adep-11,
                              -0x1.44a738c2bd5dbp-13, 0x1.c4a865babfc57p-17}},
    // Weighted error: 1.2e-17
    .erf = {13,
            (const double[]){0x1.06eba8214db69p-3, -0x1.812746b0379fdp-2, 0x1.ce2f21a04362dp-4,
                             -0x1.b82ce312abf04p-6, 0x1.565bcd1299076p-8, -0x1.c02db49b03d74p-11,
                             0x1.f9a33537c1905p-14, -0x1.f4d333764163p-17, 0x1.b9ee94806cec2p-20,
                             -0x1.5f981f578f6cdp-23, 0x1.fc785f5139dccp-27, -0x1.4677eebc962fep-30,
                             0x1.29744d5438fa2p-34}},
    // Weighted error: 1.8e-17
    .scaled_tail = {24,
                    (const double[]){
                        0x1.89d3abe1f95aep-1,   -0x1.54ad03f27ca18p-1,  0x1.fb31653876f6ap-2,
                        -0x1.410ed5f875942p-2,  0x1.51f6329f02443p-3,   -0x1.1b1c254ca463dp-4,
                        0x1.54b4d4f4439bap-6,   -0x1.88590e9797a4fp-9,  -0x1.a250372674c45p-11,
                        0x1.1daf1acbbbd02p-11,  -0x1.f214afed1cd99p-15, -0x1.a1700f615b074p-15,
                        0x1.17dfe8f10b709p-16,  0x1.0b14d79db70dep-18,  -0x1.73f0d831f14b7p-19,
                        -0x1.675852e96ba77p-22, 0x1.d53be242d5e37p-22,  0x1.5b028265f572fp-25,
                        -0x1.305052a8a293ap-24, -0x1.2fd67a7794e1dp-27, 0x1.80e7356ea810cp-27,
                        0x1.4ca30a185b463p-29,  -0x1.5ab4db579c828p-30, -0x1.e2c53ec9b0d58p-32}},
    .turns_per_radian =
        {23, (const double[]){0x1.45f306dc9c88p-3,  0x1.529fc2757d1f5p-1, 0x1.a6ee06db14accp-3,
                              0x1.3c439041fe514p-3, 0x1.1d5ef5de2b0dbp-1, 0x1.246e3a424dd2ep-1,
                              0x1.924bba82746p-10,  0x1.21cfe1deb1cbp-3,  0x1.29a73ee88235ep-2,
                              0x1.52ebb4484e99cp-1, 0x1.c09ad17df904ep-2, 0x1.91d639835339cp-3,
                              0x1.a4e422fc5defcp-1, 0x1.283b1ff897ffdp-1, 0x1.c0b301fde5e23p-1,
                              0x1.6b414da3eda68p-4, 0x1.3f6793e584dbap-1, 0x1.e8c7ecd3cbfd4p-2,
                              0x1.6ba93dd63f5fp-3,  0x1.7c5ecf41ce7dep-1, 0x1.4a525d4d7f6bcp-3,
                              0x1.b11f8d5d0856p-1,  0x1.98237e3db5d5cp-3}},
};
