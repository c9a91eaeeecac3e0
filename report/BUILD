load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "report",
    copts = ["-O0"],
    deps = [
        "//base",
        "//proto:run",
        "@conda//:re2",
    ],
)
