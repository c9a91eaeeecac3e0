load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "probe",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:engine"],
    deps = [
        "//base",
        "//proto:job",
        "//verifier/execute",
        "//verifier/model",
        "//verifier/postgres",
        "//verifier/steps",
        "//verifier/trial",
    ],
)
