load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "script",
    test_deps = ["//postgres/testing"],
    deps = [
        "//verifier/triage",
        "//verifier/verdict",
        "@conda//:re2",
    ],
)
