load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "search",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:engine_users"],
    deps = [
        "//base",
        "//patches:embedded",
        "//proto:job",
        "//verifier:reporter",
        "//verifier/check",
        "//verifier/execute",
        "//verifier/model",
        "//verifier/postgres",
        "//verifier/probe",
        "//verifier/steps",
        "//verifier/triage",
        "//verifier/trial",
        "//verifier/verdict",
    ],
)
