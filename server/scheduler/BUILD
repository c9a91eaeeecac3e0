load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "scheduler",
    copts = ["-O0"],
    deps = [
        "//server/store",
        "//server/worker",
    ],
)
