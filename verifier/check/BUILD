load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "check",
    test_deps = ["//profiles"],
    deps = [
        "//proto:finding",
        "//verifier/execute",
    ],
)
