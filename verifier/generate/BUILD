load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "generate",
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
