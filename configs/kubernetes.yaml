# Runs job.toml on four pods, which share nothing but the bucket that it names. It needs an image that
# holds graphmill, and a service account named graphmill that may use the bucket (see docs/cloud.md):
#
#   kubectl create configmap graphmill --from-file=job.toml --from-file=configs/kubernetes.toml
#   kubectl create secret generic graphmill --from-literal=secret="$(openssl rand -hex 32)"
#   kubectl apply -f configs/kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: graphmill
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: graphmill
---
apiVersion: batch/v1
kind: Job
metadata:
  name: graphmill
spec:
  completionMode: Indexed
  completions: 4 # as `processes` in kubernetes.toml
  parallelism: 4
  backoffLimit: 8 # one fault ends all four pods, so this allows two reruns
  template:
    spec:
      subdomain: graphmill
      serviceAccountName: graphmill
      restartPolicy: Never
      containers:
        - name: graphmill
          image: graphmill # yours
          command: [graphmill, run, /job/job.toml, --config, /job/kubernetes.toml]
          env:
            - { name: AWS_REGION, value: us-east-1 }
          resources:
            limits: { cpu: "16", memory: 32Gi }
          volumeMounts:
            - { name: job, mountPath: /job }
            - { name: scratch, mountPath: /scratch }
            - { name: secret, mountPath: /run/secrets/graphmill, readOnly: true }
      volumes:
        - { name: job, configMap: { name: graphmill } }
        - { name: scratch, emptyDir: {} }
        - { name: secret, secret: { secretName: graphmill } }
