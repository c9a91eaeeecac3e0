load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "worker",
    copts = ["-O0"],
    deps = [
        "//jobs",
        "//postgres/source",
        "//proto:host",
        "@conda//:re2",
    ],
)
