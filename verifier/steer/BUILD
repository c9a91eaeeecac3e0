load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "steer",
    test_deps = ["//profiles"],
    deps = [
        "//verifier/execute",
        "//verifier/generate",
    ],
)
