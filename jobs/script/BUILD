load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "script",
    test_deps = [
        "//postgres/testing",
        "//verifier/verdict",
    ],
    deps = [
        "//verifier/execute",
        "@conda//:re2",
    ],
)
