load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "web",
    copts = ["-O0"],
    deps = [
        "//report",
        "//server/api",
        "@conda//:httplib",
    ],
)
