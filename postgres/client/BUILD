load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "client",
    deps = [
        "//base",
        "@conda//:libpq",
        "@conda//:re2",
    ],
)
