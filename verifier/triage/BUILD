load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "triage",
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
        "//verifier/probe",
        "//verifier/shrink",
        "//verifier/trial",
        "//verifier/verdict",
    ],
)

cc_test(
    name = "attribution_test",
    srcs = ["attribution_test.cc"],
    deps = [
        ":triage",
        "//verifier/steps",
        "@conda//:gtest_main",
    ],
)
