load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "mutate",
    copts = ["-O0"],
    deps = [
        "//base",
        "@conda//:re2",
    ],
)
