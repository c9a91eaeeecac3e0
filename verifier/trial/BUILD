load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "trial",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:engine"],
    deps = [
        "//base",
        "//verifier/check",
        "//verifier/execute",
        "//verifier/model",
        "//verifier/steps",
    ],
)
