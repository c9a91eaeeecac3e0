load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "execute",
    deps = [
        "//postgres/cluster",
        "//proto:job",
        "//verifier/statements",
    ],
)
