load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "history",
    copts = ["-O0"],
    deps = [
        "//proto:service",
        "//report",
        "//verifier/verdict",
    ],
)
