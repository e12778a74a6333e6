// A composition function that composes whatever the composite lists under spec.objects.
// Its arguments are an address, a certificate and that certificate's key.
package main

import (
	"context"
	"log"
	"net"
	"os"

	fn "github.com/crossplane/crossplane/v2/proto/fn/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

type listed struct {
	fn.UnimplementedFunctionRunnerServiceServer
}

func (listed) RunFunction(_ context.Context, request *fn.RunFunctionRequest) (*fn.RunFunctionResponse, error) {
	spec := request.GetObserved().GetComposite().GetResource().GetFields()["spec"].GetStructValue()
	desired := map[string]*fn.Resource{}
	for name, object := range spec.GetFields()["objects"].GetStructValue().GetFields() {
		desired[name] = &fn.Resource{Resource: object.GetStructValue(), Ready: fn.Ready_READY_TRUE}
	}
	return &fn.RunFunctionResponse{Desired: &fn.State{Resources: desired}}, nil
}

func main() {
	identity, err := credentials.NewServerTLSFromFile(os.Args[2], os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(grpc.Creds(identity))
	fn.RegisterFunctionRunnerServiceServer(server, listed{})
	log.Fatal(server.Serve(listener))
}
