load("@rules_cc//cc:defs.bzl", "cc_test")
load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "generate",
    apart = ["every_kind_test.cc"],
    test_deps = [
        "//profiles",
        "//verifier/execute",
        "@conda//:re2",
    ],
    deps = [
        "//verifier/corpus",
        "//verifier/statements",
        "@conda//:rapidcheck",
    ],
)

cc_test(
    name = "every_kind_test",
    size = "large",
    srcs = ["every_kind_test.cc"],
    tags = ["nightly"],
    deps = [
        ":generate",
        "//profiles",
        "@conda//:gtest_main",
    ],
)
