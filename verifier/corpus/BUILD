load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "corpus",
    deps = [
        "//postgres/sql",
        "//verifier/scenario",
    ],
)
