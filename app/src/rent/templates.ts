/** Starting points for the form, where every field can still be changed. */
export interface Template {
  id: string;
  name: string;
  detail: string;
  needsGpu?: boolean;
  image: string;
  command: string;
  env: string;
  port: string;
  path: string;
}

export const WEB_SERVER: Template = {
  id: "web",
  name: "Web server",
  detail: "A greeting and a log, to try a rental.",
  image: "docker.io/library/busybox:1.37",
  command:
    'mkdir -p /tmp/site && echo "$GREETING" > /tmp/site/index.html\n' +
    "echo Serving on port 8080\n" +
    "exec busybox httpd -f -vv -p 8080 -h /tmp/site",
  env: "GREETING=Hello from a rented machine",
  port: "8080",
  path: "/",
};

export const TEMPLATES: Template[] = [
  WEB_SERVER,
  {
    id: "vllm",
    name: "vLLM",
    detail: "A language model behind an OpenAI-style API.",
    needsGpu: true,
    image: "docker.io/vllm/vllm-openai:v0.36.0",
    command: 'exec vllm serve "$MODEL" --port 8000',
    env: "MODEL=Qwen/Qwen2.5-1.5B-Instruct",
    port: "8000",
    path: "/v1/models",
  },
  {
    id: "ollama",
    name: "Ollama",
    detail: "Pull and run open models through its API.",
    image: "docker.io/ollama/ollama:0.24.0",
    command: "",
    env: "",
    port: "11434",
    path: "/api/tags",
  },
  {
    id: "image",
    name: "Your own image",
    detail: "Any public container image.",
    image: "",
    command: "",
    env: "",
    port: "",
    path: "/",
  },
];
