load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "worker",
    copts = ["-O0"],
    deps = [
        "//jobs",
        "//proto:host",
    ],
)
