load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "model",
    test_deps = ["//verifier/scenario"],
    deps = [
        "//proto:scenario",
        "@conda//:absl",
    ],
)
