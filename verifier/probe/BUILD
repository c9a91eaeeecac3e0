load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "probe",
    deps = [
        "//verifier/trial",
        "//verifier/verdict",
    ],
)
