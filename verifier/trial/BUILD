load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "trial",
    test_deps = ["//postgres/testing"],
    deps = ["//verifier/check"],
)
