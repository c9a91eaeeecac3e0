load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "mutate",
    deps = [
        "//base",
        "@conda//:re2",
    ],
)
