load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "repro",
    copts = ["-O0"],
    test_deps = ["//postgres/testing"],
    deps = [
        "//postgres/sql",
        "//verifier/trial",
    ],
)
