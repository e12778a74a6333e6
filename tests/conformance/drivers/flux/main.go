// Runs Flux's applier as one Kustomization would.
//
//	flux-applier [-force] apply NAME < manifests
//	flux-applier prune NAME < manifests
//
// It prints what changed. A failure goes to standard error, with exit status 1.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
)

const (
	controller = "kustomize-controller"
	group      = "kustomize.toolkit.fluxcd.io"
	home       = "flux-system"
)

func main() {
	log.SetFlags(0)
	force := flag.Bool("force", false, "as spec.force")
	flag.Parse()
	action, name := flag.Arg(0), flag.Arg(1)

	objects := must(utils.ReadObjects(os.Stdin))
	cluster := must(config.GetConfig())
	cluster.UserAgent = controller
	api := must(client.New(cluster, client.Options{}))
	poller := polling.NewStatusPoller(api, api.RESTMapper(), polling.Options{})
	applier := ssa.NewResourceManager(api, poller, ssa.Owner{Field: controller, Group: group})

	switch action {
	case "apply":
		fmt.Println(must(apply(applier, name, objects, *force)))
	case "prune":
		fmt.Println(must(prune(applier, name, objects)))
	default:
		log.Fatalf("%q is neither apply nor prune", action)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// switches gives the labels or annotations by which a user steers the controller, from pairs of name and value.
func switches(pairs ...string) map[string]string {
	named := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		named[group+"/"+pairs[i]] = pairs[i+1]
	}
	return named
}

func apply(applier *ssa.ResourceManager, name string, objects []*unstructured.Unstructured, force bool) (*ssa.ChangeSet, error) {
	applier.SetOwnerLabels(objects, name, home)
	if err := normalize.UnstructuredList(objects); err != nil {
		return nil, err
	}
	folded := []ssa.FieldManager{{Name: "kubectl", OperationType: meta.ManagedFieldsOperationApply}}
	for _, manager := range []string{"kubectl", "before-first-apply", controller} {
		folded = append(folded, ssa.FieldManager{Name: manager, OperationType: meta.ManagedFieldsOperationUpdate})
	}
	options := ssa.DefaultApplyOptions()
	options.Force, options.ForceSelector = force, switches("force", "enabled")
	options.ExclusionSelector = switches("reconcile", "disabled", "ssa", "ignore")
	options.IfNotPresentSelector = switches("ssa", "IfNotPresent")
	options.Cleanup.FieldManagers, options.Cleanup.Exclusions = folded, switches("ssa", "merge")
	options.Cleanup.Annotations = []string{"kubectl.kubernetes.io/last-applied-configuration"}
	return applier.ApplyAllStaged(context.Background(), objects, options)
}

func prune(applier *ssa.ResourceManager, name string, objects []*unstructured.Unstructured) (*ssa.ChangeSet, error) {
	options := ssa.DefaultDeleteOptions()
	options.Inclusions = applier.GetOwnerLabels(name, home)
	options.Exclusions = switches("prune", "disabled", "reconcile", "disabled", "ssa", "ignore")
	return applier.DeleteAll(context.Background(), objects, options)
}
