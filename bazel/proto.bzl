"""C++ libraries from the .proto files under proto/, without rules_proto."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def proto_cc_library(name, src, imports = [], grpc = False, **kwargs):
    """Compiles one .proto file.

    Args:
      name: the library.
      src: the file, by the path that other files import it with.
      imports: the proto_cc_library targets of this package that it imports.
      grpc: whether to add `<name>_grpc`, with the stubs of its services. They are apart because
        gRPC's headers are slow to compile.
      **kwargs: passed to the library of messages.
    """
    stem = src.removesuffix(".proto")
    native.filegroup(name = name + "_sources", srcs = [src] + [i + "_sources" for i in imports])
    protoc = "$(location @conda//:bin/protoc) -Iproto $(location %s)" % src
    native.genrule(
        name = name + "_messages",
        srcs = [src, name + "_sources"],
        outs = [stem + ".pb.h", stem + ".pb.cc"],
        cmd = protoc + " --cpp_out=$(RULEDIR)",
        tools = ["@conda//:bin/protoc"],
    )
    cc_library(
        name = name,
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        includes = ["."],
        deps = imports + ["@conda//:protobuf"],
        **kwargs
    )
    if not grpc:
        return
    native.genrule(
        name = name + "_stubs",
        srcs = [src, name + "_sources"],
        outs = [stem + ".grpc.pb.h", stem + ".grpc.pb.cc"],
        cmd = protoc + " --grpc_out=$(RULEDIR) --plugin=protoc-gen-grpc=$(location @conda//:bin/grpc_cpp_plugin)",
        tools = ["@conda//:bin/grpc_cpp_plugin", "@conda//:bin/protoc"],
    )
    cc_library(
        name = name + "_grpc",
        srcs = [stem + ".grpc.pb.cc"],
        hdrs = [stem + ".grpc.pb.h"],
        copts = ["-O0"],
        deps = [name, "@conda//:grpc++"],
    )
