load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

genrule(
    name = "embed_published",
    srcs = ["published-tps.csv"],
    outs = ["published_csv.cc"],
    cmd = """{
      printf 'namespace pgresidue::bench { const char* PublishedCsv() { return R"csv('
      cat $<
      printf ')csv"; } }'
    } >$@""",
)

cc_library(
    name = "bench",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ) + ["published_csv.cc"],
    hdrs = glob(["*.h"]),
    visibility = ["//:engine_users"],
    deps = [
        "//base",
        "//proto:bench",
        "//proto:job",
        "//verifier:reporter",
        "//verifier/postgres",
        "@conda//:absl",
    ],
)

cc_test(
    name = "bench_test",
    srcs = ["bench_test.cc"],
    copts = ["-O0"],
    deps = [
        ":bench",
        "//verifier/postgres:testing",
        "//verifier/verdict",
        "@conda//:gtest_main",
    ],
)
