load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "scenario",
    deps = [
        "//base",
        "//verifier/model",
        "@conda//:re2",
    ],
)
