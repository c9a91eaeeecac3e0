load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "generate",
    test_deps = ["//profiles"],
    deps = [
        "//verifier/corpus",
        "//verifier/statements",
        "@conda//:rapidcheck",
    ],
)
