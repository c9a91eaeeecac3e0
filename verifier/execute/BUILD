load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//:engine"])

cc_library(
    name = "history",
    hdrs = ["history.h"],
)

cc_library(
    name = "execute",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["history.h"],
    ),
    deps = [
        ":history",
        "//base",
        "//proto:job",
        "//verifier/model",
        "//verifier/postgres",
        "//verifier/steps",
        "@conda//:libpq",
    ],
)
